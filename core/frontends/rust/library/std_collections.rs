// Maps and sets, whose methods are builtins, and what is built on the builtins of iterators and slices.

struct HashMap<K, V> { keys: Vec<K>, values: Vec<V> }
struct BTreeMap<K, V> { keys: Vec<K>, values: Vec<V> }
struct HashSet<K> { keys: Vec<K> }
struct BTreeSet<K> { keys: Vec<K> }

struct Entry { map: _, key: _ }

impl Entry {
    fn or_insert(self, value: _) -> _ { self.or_insert_with(|| value) }
    fn or_default(self) -> _ { self.or_insert_with(|| intrinsic::default_of_values(self.map)) }
    fn or_insert_with(self, make: _) -> _ {
        if !self.map.contains_key(self.key) { self.map.insert(self.key, make()); }
        self.map.get_mut(self.key).unwrap()
    }
    fn and_modify(self, change: _) -> Self {
        if let Some(value) = self.map.get_mut(self.key) { change(value); }
        self
    }
}

impl Iterator {
    fn for_each(self, f: _) { for item in self { f(item); } }
    fn count(self) -> usize { self.fold(0usize, |count, _| count + 1) }
    fn last(self) -> _ { self.fold(None, |_, item| Some(item)) }
    fn reduce(self, f: _) -> _ {
        let mut rest = self.into_iter();
        let first = rest.next()?;
        Some(rest.fold(first, f))
    }

    fn find(&mut self, test: _) -> _ { self.filter(test).next() }
    fn rfind(&mut self, test: _) -> _ { self.filter(test).next_back() }
    fn find_map(&mut self, f: _) -> _ { self.filter_map(f).next() }
    fn any(&mut self, test: _) -> bool { self.find(test).is_some() }
    fn all(&mut self, test: _) -> bool { self.find(|item| !test(item)).is_none() }
    fn position(&mut self, test: _) -> _ { self.enumerate().find(|pair| test(pair.1)).map(|pair| pair.0) }
    fn rposition(&mut self, test: _) -> _ { self.enumerate().rfind(|pair| test(pair.1)).map(|pair| pair.0) }
    fn eq(self, other: _) -> bool { self.collect_vec() == other.into_iter().collect_vec() }
    fn ne(self, other: _) -> bool { self.collect_vec() != other.into_iter().collect_vec() }
    fn is_sorted(self) -> bool { self.collect_vec().is_sorted() }

    // Of itertools.
    fn join(&mut self, between: _) -> String { self.map(|item| item.to_string()).collect_vec().join(between) }
    fn sorted(self) -> _ { self.sorted_by(|a, b| a.cmp(b)) }
    fn sorted_by_key(self, key: _) -> _ { self.sorted_by(|a, b| key(a).cmp(key(b))) }
    fn sorted_by(self, compare: _) -> _ {
        let mut items = self.collect_vec();
        items.sort_by(compare);
        items.into_iter()
    }
    fn sorted_unstable(self) -> _ { self.sorted() }
    fn sorted_unstable_by_key(self, key: _) -> _ { self.sorted_unstable_by(|a, b| key(a).cmp(key(b))) }
    fn sorted_unstable_by(self, compare: _) -> _ {
        let mut items = self.collect_vec();
        items.sort_unstable_by(compare);
        items.into_iter()
    }
    fn unique(self) -> _ {
        let mut seen = HashSet::new();
        self.filter(|item| seen.insert(item)).collect_vec().into_iter()
    }
    fn all_equal(&mut self) -> bool { self.collect_vec().windows(2).all(|pair| pair[0] == pair[1]) }
    fn cartesian_product(self, other: _) -> _ {
        let inner = other.into_iter().collect_vec();
        self.flat_map(move |a| inner.iter().map(move |b| (a, b)))
    }
    // Only pairs, which are what a pattern of any other length then fails to match.
    fn tuple_windows(self) -> _ { self.collect_vec().windows(2).map(|pair| (pair[0], pair[1])) }
    fn tuples(self) -> _ { self.collect_vec().chunks_exact(2).map(|pair| (pair[0], pair[1])) }
}

impl Vec {
    fn is_sorted(&self) -> bool { self.windows(2).all(|pair| pair[0] <= pair[1]) }
    fn partition_point(&self, is_before: _) -> usize {
        let mut low = 0usize;
        let mut high = self.len();
        while low < high {
            let middle = (low + high) / 2;
            if is_before(self[middle]) { low = middle + 1; } else { high = middle; }
        }
        low
    }
    fn binary_search(&self, wanted: _) -> _ { self.binary_search_by(|item| item.cmp(wanted)) }
    // Of several equal items, Rust finds the last.
    fn binary_search_by(&self, compare: _) -> _ {
        let end = self.partition_point(|item| compare(item).is_le());
        if end > 0 && compare(self[end - 1]).is_eq() { Ok(end - 1) } else { Err(end) }
    }
}

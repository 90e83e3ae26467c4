// Ranges, orderings and markers.

struct PhantomData;

impl PhantomData {
    fn default() -> Self { PhantomData }
}

struct Range<T> { start: T, end: T }
struct RangeInclusive<T> { start: T, end: T }
struct RangeFrom<T> { start: T }
struct RangeTo<T> { end: T }
struct RangeToInclusive<T> { end: T }
struct RangeFull;

impl<T> Range<T> {
    fn contains(&self, x: _) -> bool { self.start <= x && x < self.end }
    fn is_empty(&self) -> bool { !(self.start < self.end) }
}

impl<T> RangeInclusive<T> {
    fn new(start: T, end: T) -> Self { RangeInclusive { start, end } }
    fn start(&self) -> T { self.start }
    fn end(&self) -> T { self.end }
    fn contains(&self, x: _) -> bool { self.start <= x && x <= self.end }
    fn is_empty(&self) -> bool { !(self.start <= self.end) }
}

impl<T> RangeFrom<T> {
    fn contains(&self, x: _) -> bool { self.start <= x }
}

impl<T> RangeTo<T> {
    fn contains(&self, x: _) -> bool { x < self.end }
}

impl<T> RangeToInclusive<T> {
    fn contains(&self, x: _) -> bool { x <= self.end }
}

// That of `cmp`, and then that of `atomic`.
#[derive(Clone, Debug, PartialEq)]
enum Ordering { Less, Equal, Greater, Relaxed, Release, Acquire, AcqRel, SeqCst }

impl Ordering {
    fn is_eq(self) -> bool { self == Ordering::Equal }
    fn is_ne(self) -> bool { self != Ordering::Equal }
    fn is_lt(self) -> bool { self == Ordering::Less }
    fn is_le(self) -> bool { self != Ordering::Greater }
    fn is_gt(self) -> bool { self == Ordering::Greater }
    fn is_ge(self) -> bool { self != Ordering::Less }
    fn reverse(self) -> Self {
        match self { Ordering::Less => Ordering::Greater, Ordering::Greater => Ordering::Less, _ => self }
    }
    fn then(self, other: Self) -> Self { if self.is_eq() { other } else { self } }
    fn then_with(self, other: _) -> Self { if self.is_eq() { other() } else { self } }
}

#[derive(Clone, Debug, PartialEq)]
struct Reverse<T>(T);

struct NonZeroUsize(usize);

impl NonZeroUsize {
    fn new(value: usize) -> Option<Self> { if value == 0 { None } else { Some(NonZeroUsize(value)) } }
    fn get(self) -> usize { self.0 }
}

// Option and Result. Their iterators and `unwrap_or_default` are builtins.

#[derive(Clone, Debug, PartialEq)]
enum Option<T> {
    None,
    Some(T),
}

impl<T> Option<T> {
    fn default() -> Self { None }
    fn is_some(&self) -> bool { match self { Some(_) => true, None => false } }
    fn is_none(&self) -> bool { match self { Some(_) => false, None => true } }
    fn is_some_and(self, test: _) -> bool { match self { Some(x) => test(x), None => false } }
    fn is_none_or(self, test: _) -> bool { match self { Some(x) => test(x), None => true } }

    fn unwrap(self) -> T { match self { Some(x) => x, None => panic!("it unwraps a None") } }
    fn expect(self, message: _) -> T { match self { Some(x) => x, None => panic!("{}", message) } }
    fn unwrap_or(self, other: T) -> T { match self { Some(x) => x, None => other } }
    fn unwrap_or_else(self, other: _) -> T { match self { Some(x) => x, None => other() } }

    fn as_ref(&self) -> Self { *self }
    fn as_deref(&self) -> Self { *self }
    fn as_mut(&mut self) -> _ { match self { Some(x) => Some(x), None => None } }
    fn as_deref_mut(&mut self) -> _ { self.as_mut() }
    fn as_slice(&self) -> _ { match *self { Some(x) => [x], None => [] } }
    fn cloned(self) -> Self { match self { Some(x) => Some(x.clone()), None => self } }
    fn copied(self) -> Self { self.cloned() }

    fn map<U>(self, f: _) -> Option<U> { match self { Some(x) => Some(f(x)), None => None } }
    fn map_or<U>(self, other: U, f: _) -> U { match self { Some(x) => f(x), None => other } }
    fn map_or_else<U>(self, other: _, f: _) -> U { match self { Some(x) => f(x), None => other() } }
    fn inspect(self, f: _) -> Self { if let Some(x) = self { f(x); } self }
    fn and(self, other: _) -> _ { match self { Some(_) => other, None => None } }
    fn and_then<U>(self, f: _) -> Option<U> { match self { Some(x) => f(x), None => None } }
    fn filter(self, test: _) -> Self { match self { Some(x) if test(x) => self, _ => None } }
    fn or(self, other: Self) -> Self { match self { Some(_) => self, None => other } }
    fn or_else(self, other: _) -> Self { match self { Some(_) => self, None => other() } }
    fn xor(self, other: Self) -> Self {
        match (self, other) { (Some(_), None) => self, (None, _) => other, _ => None }
    }
    fn zip(self, other: _) -> _ { match (self, other) { (Some(a), Some(b)) => Some((a, b)), _ => None } }
    fn unzip(self) -> _ { match self { Some((a, b)) => (Some(a), Some(b)), None => (None, None) } }
    fn flatten(self) -> _ { match self { Some(inner) => inner, None => None } }
    fn transpose(self) -> _ {
        match self { Some(Ok(x)) => Ok(Some(x)), Some(Err(e)) => Err(e), None => Ok(None) }
    }

    fn ok_or(self, error: _) -> Result<T, _> { match self { Some(x) => Ok(x), None => Err(error) } }
    fn ok_or_else(self, error: _) -> Result<T, _> { match self { Some(x) => Ok(x), None => Err(error()) } }
    fn context(self, message: _) -> Result<T, _> { self.ok_or(message) }
    fn with_context(self, message: _) -> Result<T, _> { self.ok_or_else(message) }

    fn take(&mut self) -> Self { std::mem::replace(self, None) }
    fn replace(&mut self, value: T) -> Self { std::mem::replace(self, Some(value)) }
    fn insert(&mut self, value: T) -> _ { *self = Some(value); self.as_mut().unwrap() }
    fn get_or_insert(&mut self, value: T) -> _ { self.get_or_insert_with(|| value) }
    fn get_or_insert_with(&mut self, make: _) -> _ {
        if self.is_none() { *self = Some(make()); }
        self.as_mut().unwrap()
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Result<T, E> {
    Ok(T),
    Err(E),
}

impl<T, E> Result<T, E> {
    fn is_ok(&self) -> bool { match self { Ok(_) => true, Err(_) => false } }
    fn is_err(&self) -> bool { match self { Ok(_) => false, Err(_) => true } }
    fn is_ok_and(self, test: _) -> bool { match self { Ok(x) => test(x), Err(_) => false } }
    fn is_err_and(self, test: _) -> bool { match self { Ok(_) => false, Err(e) => test(e) } }

    fn unwrap(self) -> T { match self { Ok(x) => x, Err(e) => panic!("it unwraps the error {:?}", e) } }
    fn expect(self, message: _) -> T { match self { Ok(x) => x, Err(_) => panic!("{}", message) } }
    fn unwrap_err(self) -> E { match self { Ok(_) => panic!("it expects an error"), Err(e) => e } }
    fn unwrap_or(self, other: T) -> T { match self { Ok(x) => x, Err(_) => other } }
    fn unwrap_or_else(self, other: _) -> T { match self { Ok(x) => x, Err(e) => other(e) } }

    fn ok(self) -> Option<T> { match self { Ok(x) => Some(x), Err(_) => None } }
    fn err(self) -> Option<E> { match self { Ok(_) => None, Err(e) => Some(e) } }
    fn as_ref(&self) -> Self { *self }
    fn as_deref(&self) -> Self { *self }
    fn as_mut(&mut self) -> _ { match self { Ok(x) => Ok(x), Err(e) => Err(e) } }
    fn cloned(self) -> Self { self.clone() }
    fn copied(self) -> Self { self.clone() }

    fn map<U>(self, f: _) -> Result<U, E> { match self { Ok(x) => Ok(f(x)), Err(e) => Err(e) } }
    fn map_err(self, f: _) -> Result<T, _> { match self { Ok(x) => Ok(x), Err(e) => Err(f(e)) } }
    fn map_or<U>(self, other: U, f: _) -> U { match self { Ok(x) => f(x), Err(_) => other } }
    fn map_or_else<U>(self, other: _, f: _) -> U { match self { Ok(x) => f(x), Err(e) => other(e) } }
    fn inspect(self, f: _) -> Self { if let Ok(x) = self { f(x); } self }
    fn inspect_err(self, f: _) -> Self { if let Err(e) = self { f(e); } self }
    fn and(self, other: _) -> _ { match self { Ok(_) => other, Err(e) => Err(e) } }
    fn and_then<U>(self, f: _) -> Result<U, E> { match self { Ok(x) => f(x), Err(e) => Err(e) } }
    fn or(self, other: _) -> _ { match self { Ok(x) => Ok(x), Err(_) => other } }
    fn or_else(self, other: _) -> _ { match self { Ok(x) => Ok(x), Err(e) => other(e) } }
    fn transpose(self) -> _ {
        match self { Ok(Some(x)) => Some(Ok(x)), Ok(None) => None, Err(e) => Some(Err(e)) }
    }

    fn context(self, message: _) -> Result<T, _> { self.map_err(|_| message) }
    fn with_context(self, message: _) -> Result<T, _> { self.map_err(|_| message()) }
}

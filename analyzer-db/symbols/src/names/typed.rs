//! Which functions a user means by a name. Every command that takes one asks here.

use super::parts::{NameStep, is_inner_piece, split_clone, steps};
use super::{abbreviated, demangle};

/// How much of a function's name was typed. Of all the functions, only those that fit best are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// `sort` for `app::sort` or Go's `main.sort`.
    Unqualified,
    /// `size()` for `size() const`.
    AlmostWhole,
    /// Every scope, though perhaps no return type, template arguments, ABI tags, parameters or clone's suffix.
    Whole,
    /// The mangled name, which tells apart what demangling does not.
    Mangled,
}

/// A name as a user typed it.
pub struct TypedName {
    mangled: Option<String>,
    function: String,
    suffixes: String,
    /// Text that the symbol of any function that fits must hold.
    clue: String,
}

impl TypedName {
    pub fn new(typed: &str) -> TypedName {
        let (typed, name) = (typed.trim(), demangle(typed.trim()));
        let (function, suffixes) = split_clone(&name);
        let is_spelt_out = |word: &&str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let clue = steps(function).iter().map(|step| step.word).rfind(is_spelt_out).unwrap_or_default().into();
        TypedName { mangled: (name != typed).then(|| typed.into()), function: function.into(), suffixes, clue }
    }

    /// `name` is demangled. A function's clones and pieces fit as it does.
    pub fn fit(&self, name: &str) -> Option<Fit> {
        let (function, suffixes) = split_clone(name);
        suffixes.strip_prefix(&self.suffixes).filter(|rest| rest.is_empty() || rest.starts_with('.'))?;
        let is_as_shown = || self.function.contains(['<', '.']) && split_clone(&abbreviated(name)).0 == self.function;
        if function == self.function || is_as_shown() {
            return Some(Fit::Whole);
        }
        if function.ends_with("@plt") != self.function.ends_with("@plt") {
            return None;
        }
        let (typed, own) = (steps(&self.function), steps(function));
        let mut scopes = own.iter().rev();
        for typed in typed.iter().rev() {
            scopes.find(|own| !own.is_unwritten() || typed.is_unwritten()).filter(|own| agrees(typed, own))?;
        }
        let (typed, own) = (typed.last()?, own.last()?);
        if !scopes.all(NameStep::is_unwritten) {
            return (!self.function.starts_with("::")).then_some(Fit::Unqualified);
        }
        let lacks_qualifiers = !typed.parameters.is_empty() && typed.qualifiers != own.qualifiers;
        Some(if lacks_qualifiers { Fit::AlmostWhole } else { Fit::Whole })
    }

    /// As [`TypedName::fit`] for a symbol as a file spells it, if a call of the function can start there.
    pub fn fit_of_entry(&self, symbol: &str) -> Option<Fit> {
        // Demangling is slow. A mangled name holds its words as they are, but for `std` and a few of its classes.
        let abbreviates = || {
            symbol.starts_with("_Z")
                && ["Sa", "Sb", "Ss", "Si", "So", "Sd"]
                    .iter()
                    .any(|short| symbol[2..].trim_start_matches(['N', 'K']).starts_with(short))
        };
        if !symbol.contains(&self.clue) && self.clue != "std" && !abbreviates() {
            return None;
        }
        let name = demangle(symbol);
        let fit = self.fit(&name).filter(|_| !is_inner_piece(&split_clone(&name).1[self.suffixes.len()..]))?;
        Some(if self.mangled.as_ref().is_some_and(|mangled| symbol.starts_with(mangled)) { Fit::Mangled } else { fit })
    }
}

/// The candidates that fit best, in their order.
pub fn best_fitting<T>(candidates: impl IntoIterator<Item = (Fit, T)>) -> Vec<T> {
    let candidates = Vec::from_iter(candidates);
    let best = candidates.iter().map(|(fit, _)| *fit).max();
    candidates.into_iter().filter(|(fit, _)| Some(*fit) == best).map(|(_, candidate)| candidate).collect()
}

/// What was left out, or shown as `<>` or `(...)`, may be anything.
fn agrees(typed: &NameStep, own: &NameStep) -> bool {
    let may_be = |typed: &str, own: &str| matches!(typed, "" | "<>" | "(...)") || spelling(typed) == spelling(own);
    typed.word.bytes().filter(|byte| *byte != b' ').eq(own.word.bytes().filter(|byte| *byte != b' '))
        && may_be(typed.tags, own.tags)
        && may_be(typed.arguments, own.arguments)
        && may_be(if typed.parameters == "(void)" { "()" } else { typed.parameters }, own.parameters)
        && may_be(typed.qualifiers, own.qualifiers)
        && (may_be(typed.implemented, own.implemented)
            || own.implemented.ends_with(&format!("::{}", typed.implemented)))
}

/// A list of types, in a form that depends neither on spaces nor on which side of a type its `const` stands.
fn spelling(list: &str) -> Vec<(String, usize)> {
    let item = |item: &str| (item.replace("const", "").replace(' ', ""), item.matches("const").count());
    list.split(',').map(item).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[track_caller]
    fn assert_fits(typed: &str, fit: Option<Fit>, names: &[&str]) {
        for name in names {
            assert_eq!(TypedName::new(typed).fit(name), fit, "{typed} for {name}");
        }
    }

    #[test]
    fn a_function_has_its_clones_and_overloads() {
        let clones = ["sort", "sort.part.0", "sort.constprop.1.isra.0", "sort.cold", "sort.llvm.81", "sort.2"];
        assert_fits("sort", Some(Fit::Whole), &clones);
        let overloads = ["sort(int*) [clone .isra.0] [clone .cold]", "(anonymous namespace)::sort(int*)"];
        assert_fits("sort", Some(Fit::Whole), &overloads);
        assert_fits("sort.part.0", Some(Fit::Whole), &["sort.part.0", "sort.part.0.cold", "sort() [clone .part.0]"]);
        assert_fits("sort.part.1", None, &["sort", "sort.part.0", "sort.part.10"]);
    }

    #[test]
    fn other_functions_do_not_fit() {
        assert_fits("sort", None, &["qsort", "sort_keys", "sort@plt", "sort(int)@plt", "sort.resolver", "sort::run()"]);
        assert_fits("sort", None, &["run(util::sort<int>)", "void run<util::sort<int> >()", "sort run<int>()"]);
        assert_fits("sort", None, &["sort(int)::{lambda(int)#1}::operator()(int) const", "app::sort::{{closure}}"]);
        assert_fits("ns::sort", None, &["sort", "other::sort()", "dns::sort()", "ns::inner::sort()"]);
        assert_fits("::sort", None, &["app::sort()"]);
        assert_fits("", None, &["sort"]);
    }

    #[test]
    fn cpp_decoration_may_be_left_out_but_must_agree() {
        let sum = ["int ns::sum<int>(int const*, int)"];
        for typed in ["ns::sum", "::ns::sum", "ns::sum<int>", "ns::sum<>(...)", "ns::sum(const int *, int)", sum[0]] {
            assert_fits(typed, Some(Fit::Whole), &sum);
        }
        for typed in ["ns::sum<long>", "ns::sum(int*, int)", "ns::sum()", "ns::sum(int const*, int) const"] {
            assert_fits(typed, None, &sum);
        }
        assert_fits("ns::label", Some(Fit::Whole), &["ns::label[abi:cxx11](int)"]);
        assert_fits("std::list::size", Some(Fit::Whole), &["std::__cxx11::list<int, a<int> >::size() const"]);
        assert_fits("add", Some(Fit::Whole), &["decltype ({parm#1}+{parm#2}) add<int>(int, int)", "T const* add<T>()"]);
        assert_fits("A::size(void)", Some(Fit::AlmostWhole), &["A::size() const"]);
    }

    #[test]
    fn operators_are_told_apart() {
        let names = [
            "operator<",
            "operator<<",
            "operator()",
            "operator[]",
            "operator->",
            "operator new",
            "operator new[]",
            "operator unsigned int",
            "~A",
        ];
        for (typed, own) in names.iter().flat_map(|typed| names.map(|own| (*typed, own))) {
            assert_fits(&format!("A::{typed}"), (typed == own).then_some(Fit::Whole), &[&format!("A<B>::{own}(int)")]);
        }
        assert_fits("operator <", Some(Fit::Whole), &["bool operator< <int>(A<int>)", "bool operator<<int>(A<int>)"]);
    }

    #[test]
    fn rust_and_go_names_fit_as_their_source_has_them() {
        let methods =
            ["<app::Grid<T> as core::fmt::Debug>::fmt", "<app::Grid<u8>>::fmt::<fn() -> u8>", "app::Grid<T>::fmt"];
        assert_fits("app::Grid::fmt", Some(Fit::Whole), &methods);
        assert_fits("Grid::fmt", Some(Fit::Unqualified), &methods);
        assert_fits("<Grid as Debug>::fmt", Some(Fit::Unqualified), &methods[..1]);
        assert_fits("<Grid as Display>::fmt", None, &methods);
        assert_fits("main.Grid.Fill", Some(Fit::Whole), &["main.(*Grid).Fill", "main.(*Grid[go.shape.int]).Fill"]);
        assert_fits("b.Sum", Some(Fit::Unqualified), &["example.org/a/b.Sum[go.shape.int]", "a/b.Sum.abi0"]);
        assert_fits("main.run", None, &["main.run.func1", "main.run.func1.2"]);
        assert_fits("main", None, &["main.run", "main.coldStart", "main.part"]);
    }

    #[test]
    fn a_whole_name_leaves_out_its_namesakes() {
        let chosen = |names: &[&'static str]| {
            best_fitting(names.iter().filter_map(|name| Some((TypedName::new("read").fit(name)?, *name))))
        };
        assert_eq!(chosen(&["File::read()", "read", "read(int)"]), ["read", "read(int)"]);
        assert_eq!(chosen(&["File::read()", "main.read"]), ["File::read()", "main.read"]);
    }

    #[test]
    fn no_call_starts_at_a_cold_piece() {
        let fits =
            |typed, symbols: [&str; 3]| symbols.map(|symbol| TypedName::new(typed).fit_of_entry(symbol).is_some());
        assert_eq!(fits("f", ["f.part.0", "f.cold", "f.part.0.cold"]), [true, false, false]);
        assert_eq!(fits("f", ["_Z1fi.isra.0", "_Z1fi.isra.0.cold", "_Z1fi.cold.1"]), [true, false, false]);
        assert_eq!(fits("f.cold", ["f", "f.cold", "_Z1fi.cold"]), [false, true, true]);
    }

    #[test]
    fn mangling_hides_no_function() {
        for (typed, symbol) in
            [("std::ostream::operator<<", "_ZNSolsEi"), ("std::operator+", "_ZSt2plv"), ("A::~A", "_ZN1AD2Ev")]
        {
            let pattern = TypedName::new(typed);
            assert_eq!(pattern.fit_of_entry(symbol), pattern.fit(&demangle(symbol)), "{typed}");
        }
        let [first, second] = ["_ZN3app3sum17h0123456789abcdefE", "_ZN3app3sum17hfedcba9876543210E"];
        let fits = [first, second].map(|symbol| TypedName::new(first).fit_of_entry(symbol));
        assert_eq!(fits, [Some(Fit::Mangled), Some(Fit::Whole)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_name_fits_itself(names in prop::array::uniform2(r"(operator|::|\.cold|\(\*| as |[-<>()\[\]{}:./aé1 ]){0,12}")) {
            let [name, other] = names.each_ref().map(|name| name.trim());
            TypedName::new(name).fit_of_entry(other);
            prop_assert_eq!(TypedName::new(name).fit(name), Some(Fit::Whole));
        }
    }
}

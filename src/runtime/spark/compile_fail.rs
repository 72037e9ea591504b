//! Programs that must not compile. Stable Rust does not check a test's error code, so each has a
//! twin that differs only in the fault, and does compile.

macro_rules! twins {
    ($($name:ident: $before:literal [$good:literal | $bad:literal] $after:literal;)*) => {$(
        #[doc = concat!("```\n", $before, $good, $after, "\n```\n")]
        #[doc = concat!("```compile_fail\n", $before, $bad, $after, "\n```")]
        mod $name {}
    )*};
}

twins! {
    both_halves_cannot_change_one_value:
        "let (mut x, mut y) = (0, 0); sparktop::join(|| x += 1, || " ["y" | "x"] " += 1);";
    a_borrow_cannot_outlive_its_half:
        "let outer = 1; sparktop::join(|| {}, || { let inner = 2; &" ["outer" | "inner"] " });";
    the_first_half_must_be_send:
        "let n = std::" ["sync::Arc" | "rc::Rc"] "::new(1); sparktop::join(|| *n, || 2);";
    the_second_half_must_be_send:
        "let n = std::" ["sync::Arc" | "rc::Rc"] "::new(1); sparktop::join(|| 2, || *n);";
    halves_cannot_share_what_is_not_sync:
        "let n = std::" ["sync::Mutex" | "cell::Cell"] "::new(1); sparktop::join(|| {}, || size_of_val(&n));";
    the_first_result_must_be_send:
        "sparktop::join(|| std::" ["sync::Arc" | "rc::Rc"] "::new(1), || 2);";
    the_second_result_must_be_send:
        "sparktop::join(|| 2, || std::" ["sync::Arc" | "rc::Rc"] "::new(1));";
    an_installed_closure_must_be_send:
        "let n = std::" ["sync::Arc" | "rc::Rc"] "::new(1); sparktop::Cluster::builder().build().unwrap().install(|| *n);";
    an_installed_result_must_be_send:
        "sparktop::Cluster::builder().build().unwrap().install(|| std::" ["sync::Arc" | "rc::Rc"] "::new(1));";
    a_thunk_cannot_borrow:
        "let n = 1; sparktop::Thunk::new(" ["move" | ""] " || n + 1).spark();";
    a_thunk_must_be_send:
        "let n = std::" ["sync::Arc" | "rc::Rc"] "::new(1); sparktop::Thunk::new(move || *n).spark();";
    the_value_of_a_thunk_must_be_sync:
        "sparktop::Thunk::new(|| std::" ["sync::Mutex" | "cell::Cell"] "::new(1)).spark();";
    a_forced_value_cannot_outlive_its_thunk:
        "let thunk = sparktop::Thunk::new(|| 1); let n = thunk.force(); drop(thunk" [".clone()" | ""] "); assert_eq!(*n, 1);";
    a_task_must_be_send:
        "let n = std::" ["sync::Arc" | "rc::Rc"] "::new(1); sparktop::Cluster::builder().build().unwrap().spawn(async move { *n });";
}

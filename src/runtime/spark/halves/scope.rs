//! What the running code is part of.
//!
//! Note "Scope": each join and each evaluation of a thunk puts a node on its own stack, linked to
//! the one around it. A stolen half takes its join's node along, so the chain crosses threads and is
//! the same whether or not sparks ran. It tells which halves a waiting join may help with, which
//! thunks must not be waited for, and how deep a spark is.
//!
//! A node outlives all code that runs inside it, because a join waits for its stolen half. So from a
//! live node, the whole chain is live.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;

use sparktop_model::sparks::SparkDepth;

use crate::finally::Finally;
use crate::runtime::spark::CallSite;
use crate::runtime::sync::const_thread_local;

pub(super) struct Scope {
    parent: *const Scope,
    pub(super) kind: ScopeKind,
}

#[derive(Clone, Copy)]
pub(super) enum ScopeKind {
    /// A closure that another thread may run: a join's half, which has a site, or an `install`.
    Job { run: unsafe fn(*const Scope), site: Option<CallSite> },
    /// The evaluation of the thunk with this id.
    Thunk(usize),
}

impl ScopeKind {
    pub(super) fn is_install(self) -> bool {
        matches!(self, Self::Job { site: None, .. })
    }
}

const_thread_local! {
    /// Null, or a live node.
    static CURRENT: Cell<*const Scope> = Cell::new(ptr::null());
}

impl Scope {
    /// A node inside the current one.
    #[inline]
    pub(super) fn new(kind: ScopeKind) -> Self {
        Self { parent: CURRENT.with(Cell::get), kind }
    }

    /// Makes `scope` the current node until the result is dropped.
    ///
    /// # Safety
    /// `scope` and its chain stay live until then, and results are dropped in reverse order.
    #[inline]
    pub(super) unsafe fn enter(scope: *const Self) -> impl Sized {
        let earlier = CURRENT.with(|current| current.replace(scope));
        Finally(move || CURRENT.with(|current| current.set(earlier)))
    }

    /// [`Self::enter`] for a child of the current node, which need not remember where it came from.
    ///
    /// # Safety
    /// As there, and `child` was made in the current node.
    #[inline(always)]
    pub(super) unsafe fn enter_child(child: *const Self) -> impl Sized {
        /// Not a `Finally`, whose closure cannot be told to be inlined into every join.
        struct Leave(*const Scope);

        impl Drop for Leave {
            #[inline(always)]
            fn drop(&mut self) {
                // SAFETY: the child is live until now.
                let parent = unsafe { (*self.0).parent };
                CURRENT.with(|current| current.set(parent));
            }
        }

        CURRENT.with(|current| current.set(child));
        Leave(child)
    }

    /// `innermost`, which may be null, and all nodes around it.
    ///
    /// # Safety
    /// `innermost` stays live for `'a`.
    pub(super) unsafe fn chain<'a>(innermost: *const Self) -> impl Iterator<Item = &'a Self> {
        // SAFETY: by the contract and Note "Scope", every node on the way is live. None changes.
        let follow = |node: *const Self| unsafe { node.as_ref::<'a>() };
        std::iter::successors(follow(innermost), move |node| follow(node.parent))
    }
}

fn with_current_chain<R>(read: impl FnOnce(&mut dyn Iterator<Item = ScopeKind>) -> R) -> R {
    // SAFETY: the current node was entered further up this stack, and is left only after we return.
    let chain = unsafe { Scope::chain(CURRENT.with(Cell::get)) };
    read(&mut chain.map(|node| node.kind))
}

/// Runs `evaluate` as the evaluation of the thunk `id`.
pub(crate) fn evaluating<R>(id: usize, evaluate: impl FnOnce() -> R) -> R {
    let scope = Scope::new(ScopeKind::Thunk(id));
    // SAFETY: `scope` is declared first, so it is dropped last, and its parent is further up.
    let _inside = unsafe { Scope::enter_child(&raw const scope) };
    evaluate()
}

/// The thunks whose evaluation cannot end before the running code does.
pub(crate) fn enclosing_thunks() -> Vec<usize> {
    let id = |kind| if let ScopeKind::Thunk(id) = kind { Some(id) } else { None };
    with_current_chain(|chain| chain.filter_map(id).collect())
}

/// How many joins and thunks are around the running code.
pub(crate) fn depth() -> usize {
    with_current_chain(depth_of)
}

pub(super) fn depth_of(chain: &mut dyn Iterator<Item = ScopeKind>) -> usize {
    chain.filter(|kind| !kind.is_install()).take(SparkDepth::DEEPEST).count()
}

//! How a system reaches the functions that it is to work on.

use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use bevy_ecs::query::{IterQueryData, QueryItem, QueryIter};
use bevy_ecs::system::SystemParam;

use super::{Seat, Turns};

/// What a system may ask of each function: `&Column`, `&mut Column`, a view such as `Code`, or a tuple of those.
pub trait Columns {
    #[doc(hidden)]
    type Query: IterQueryData + 'static;
    /// What the system gets for one function.
    type Item<'w>;

    #[doc(hidden)]
    fn item<'w>(found: QueryItem<'w, '_, Self::Query>) -> Self::Item<'w>;
}

/// A system's query: the columns `C` of each function that is due for the system. A `for` loop takes them in turn.
///
/// Each function's turn is timed and counted by itself, and a panic in it costs that function alone.
#[derive(SystemParam)]
pub struct Functions<'w, 's, C: Columns + 'static> {
    query: Query<'w, 's, (&'static Seat, <C as Columns>::Query)>,
    turns: ResMut<'w, Turns>,
}

impl<'w, 's, C: Columns> IntoIterator for Functions<'w, 's, C> {
    type Item = C::Item<'w>;
    type IntoIter = InTurn<'w, 's, C>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        InTurn { found: self.query.into_iter(), turns: self.turns.into_inner() }
    }
}

/// The loop over [`Functions`].
pub struct InTurn<'w, 's, C: Columns> {
    found: QueryIter<'w, 's, (&'static Seat, C::Query), ()>,
    turns: &'w mut Turns,
}

impl<'w, C: Columns> Iterator for InTurn<'w, '_, C> {
    type Item = C::Item<'w>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        while self.turns.is_any_due() {
            let (&seat, columns) = self.found.next()?;
            if self.turns.is_due(seat) {
                self.turns.begin(seat);
                return Some(C::item(columns));
            }
        }
        None
    }
}

impl<T: Component> Columns for &T {
    type Query = &'static T;
    type Item<'w> = &'w T;

    #[inline]
    fn item<'w>(found: QueryItem<'w, '_, Self::Query>) -> &'w T {
        found
    }
}

impl<T: Component<Mutability = Mutable>> Columns for &mut T {
    type Query = &'static mut T;
    type Item<'w> = &'w mut T;

    #[inline]
    fn item<'w>(found: QueryItem<'w, '_, Self::Query>) -> &'w mut T {
        found.into_inner()
    }
}

impl<C: Columns> Columns for Option<C> {
    type Query = Option<C::Query>;
    type Item<'w> = Option<C::Item<'w>>;

    #[inline]
    fn item<'w>(found: QueryItem<'w, '_, Self::Query>) -> Self::Item<'w> {
        found.map(C::item)
    }
}

/// Implements [`Columns`] for the tuple of these parts, and for each shorter one.
macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Columns, $($rest: Columns),*> Columns for ($first, $($rest,)*) {
            type Query = ($first::Query, $($rest::Query,)*);
            type Item<'w> = ($first::Item<'w>, $($rest::Item<'w>,)*);

            #[inline]
            #[expect(non_snake_case, reason = "each part is named after its type")]
            fn item<'w>(($first, $($rest,)*): QueryItem<'w, '_, Self::Query>) -> Self::Item<'w> {
                ($first::item($first), $($rest::item($rest),)*)
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J);

/// Lets systems ask for a structure of columns by its name.
macro_rules! view {
    ($view:ident { $($field:ident: $columns:ty),* $(,)? }) => {
        impl $crate::support::Columns for $view<'_> {
            type Query = <($($columns,)*) as $crate::support::Columns>::Query;
            type Item<'w> = $view<'w>;

            #[inline]
            fn item<'w>(found: bevy_ecs::query::QueryItem<'w, '_, Self::Query>) -> $view<'w> {
                let ($($field,)*) = <($($columns,)*) as $crate::support::Columns>::item(found);
                $view { $($field),* }
            }
        }
    };
}

pub(crate) use view;

//! The methods by which a builder, whose first field holds its options, takes one of them.

pub(crate) fn strings<N: Into<String>>(names: impl IntoIterator<Item = N>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}

/// A method for each `name: Type`, which sets the option of that name to its argument, or to what
/// follows `=>`.
macro_rules! setters {
    ($($(#[$doc:meta])+ $name:ident: $type:ty $(=> $value:expr)?,)+) => {$(
        $(#[$doc])+
        pub fn $name(mut self, $name: $type) -> Self {
            $(let $name = $value;)?
            self.0.$name = $name.into();
            self
        }
    )+};
}

/// The methods for one tolerance, and for one for each output.
macro_rules! tolerance_setters {
    ($(#[$doc:meta])+) => {
        $(#[$doc])+
        pub fn tol(mut self, tol: f64) -> Self {
            (self.0.tol, self.0.tols) = (tol.into(), None);
            self
        }

        /// A tolerance for each output, in their order.
        pub fn tols(mut self, tols: impl IntoIterator<Item = f64>) -> Self {
            self.0.tols = Some(mulnet_fit::problem::Tolerances::InOrder(Vec::from_iter(tols)));
            self
        }

        /// A tolerance for each output, by its name.
        pub fn tols_by_name<N: Into<String>>(mut self, tols: impl IntoIterator<Item = (N, f64)>) -> Self {
            let named = tols.into_iter().map(|(name, tol)| (name.into(), tol));
            self.0.tols = Some(mulnet_fit::problem::Tolerances::ByName(named.collect()));
            self
        }
    };
}

/// The methods for reading a table's file.
macro_rules! file_setters {
    () => {
        /// The sheet of a workbook, as for [`TableOptions::sheet`](crate::TableOptions::sheet).
        pub fn sheet(mut self, name: &str) -> Self {
            self.0.file = self.0.file.sheet(name);
            self
        }

        /// The encoding of a text file, as for
        /// [`TableOptions::encoding`](crate::TableOptions::encoding).
        pub fn encoding(mut self, label: &str) -> Self {
            self.0.file = self.0.file.encoding(label);
            self
        }
    };
}

/// The method `progress`, for a builder of this lifetime.
macro_rules! progress_setter {
    ($life:lifetime) => {
        /// Calls `callback` up to 20 times a second. If it breaks, the work ends with an error.
        pub fn progress(
            mut self,
            callback: impl FnMut(&$crate::Progress) -> std::ops::ControlFlow<()> + $life,
        ) -> Self {
            self.0.progress = Some(Box::new(callback));
            self
        }
    };
}

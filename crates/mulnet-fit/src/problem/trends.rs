//! The inputs in which outputs must be monotone.

use mulnet_runtime::{
    base::{
        error::{Error, Result, did_you_mean},
        text::excerpt,
    },
    geometry::domain::Domain,
    model::report::OutputReport,
    network::MAX_PIECE_INPUTS,
};

#[derive(Clone, Debug)]
struct Trend {
    /// All of them, if none is named.
    output: Option<String>,
    input: usize,
    sign: f64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Trends(Vec<Trend>);

/// By output and then by input: 1 if it must rise, -1 if it must fall, and otherwise 0.
pub(crate) type Signs = Vec<Vec<f64>>;

impl Trends {
    /// Each word is an input, or an output and an input with a colon between them.
    pub fn new(domain: &Domain, increasing: &[String], decreasing: &[String]) -> Result<Self> {
        let (names, mut trends) = (domain.names(), Vec::new());
        for (option, words, sign) in
            [("increasing", increasing, 1.0), ("decreasing", decreasing, -1.0)]
        {
            for word in words {
                let find = |name: &str| names.iter().position(|known| known == name.trim());
                let mut splits = word.match_indices(':').map(|(colon, _)| word.split_at(colon));
                let qualified = splits.find_map(|(output, input)| {
                    Some((Some(output.trim().into()), find(&input[1..])?))
                });
                let (output, input) =
                    find(word).map(|input| (None, input)).or(qualified).ok_or_else(|| {
                        let hint = did_you_mean(word, names.iter().map(String::as_str));
                        Error::argument(format!(
                            "{option} names `{}`, but there is no such input{hint}",
                            excerpt(word)
                        ))
                    })?;
                if domain.inputs()[input].is_whole() {
                    return Err(Error::argument(format!(
                        "{option} takes real inputs, and `{}` is none",
                        excerpt(&names[input])
                    )));
                }
                trends.push(Trend { output, input, sign });
            }
        }
        let this = Self(trends);
        if this.inputs().len() > MAX_PIECE_INPUTS {
            return Err(Error::argument(
                "increasing and decreasing take up to three inputs together",
            ));
        }
        let clash = |a: &Trend, b: &Trend| {
            a.input == b.input
                && a.sign != b.sign
                && a.output.as_ref().zip(b.output.as_ref()).is_none_or(|(a, b)| a == b)
        };
        match this.0.iter().find(|a| this.0.iter().any(|b| clash(a, b))) {
            Some(both) => Err(Error::argument(format!(
                "`{}` is both increasing and decreasing",
                excerpt(&names[both.input])
            ))),
            None => Ok(this),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those that any output is monotone in, ascending.
    pub fn inputs(&self) -> Vec<usize> {
        let mut inputs: Vec<usize> = self.0.iter().map(|trend| trend.input).collect();
        inputs.sort_unstable();
        inputs.dedup();
        inputs
    }

    pub fn signs(&self, inputs: usize, outputs: &[String]) -> Result<Signs> {
        let mut signs = vec![vec![0.0; inputs]; outputs.len()];
        for Trend { output, input, sign } in &self.0 {
            if let Some(name) = output.as_ref().filter(|name| !outputs.contains(name)) {
                let (name, known) = (excerpt(name), excerpt(&outputs.join(", ")));
                return Err(Error::argument(format!(
                    "`{name}` is to be monotone, but the outputs are {known}"
                )));
            }
            let own = signs
                .iter_mut()
                .zip(outputs)
                .filter(|(_, name)| output.as_ref().is_none_or(|output| output == *name));
            own.for_each(|(signs, _)| signs[*input] = *sign);
        }
        Ok(signs)
    }

    /// Lists them in the reports of the outputs.
    pub fn describe(&self, domain: &Domain, outputs: &mut [OutputReport]) {
        let names: Vec<String> = outputs.iter().map(|output| output.name.clone()).collect();
        for (output, signs) in
            outputs.iter_mut().zip(self.signs(domain.dimension(), &names).unwrap_or_default())
        {
            let with = |sign: f64| {
                domain
                    .names()
                    .iter()
                    .zip(&signs)
                    .filter(|pair| *pair.1 == sign)
                    .map(|pair| pair.0.clone())
                    .collect()
            };
            (output.increasing, output.decreasing) = (with(1.0), with(-1.0));
        }
    }
}

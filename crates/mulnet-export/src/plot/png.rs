//! A plot as pixels.

use mulnet_runtime::base::error::{Error, Result};
use resvg::{
    tiny_skia::{Pixmap, Transform},
    usvg::{Font, FontData, FontKey, FontResolver, Options, Resolvers, Tree},
};

/// Pixels for each unit of the SVG, which keeps text sharp on dense screens.
const SCALE: f32 = 2.0;

/// The font is built in, so that the picture is the same on a machine that has none.
struct BuiltIn;

impl FontResolver for BuiltIn {
    fn select_font(&self, _: &Font) -> Option<FontKey> {
        Some(FontKey(0))
    }

    fn select_fallback(&self, _: char, _: &Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, _: FontKey) -> Option<FontData> {
        Some(FontData::new(dejavu::sans_condensed::regular(), 0))
    }
}

pub fn to_png(svg: &str) -> Result<Vec<u8>> {
    let failed = |cause: String| Error::argument(format!("the PNG could not be drawn: {cause}"));
    let resolvers = Resolvers { font: &BuiltIn, ..Resolvers::default() };
    let tree = Tree::from_str(svg, &Options::default(), &resolvers);
    let tree = tree.map_err(|fault| failed(fault.to_string()))?;
    let [width, height] = [tree.size().width(), tree.size().height()].map(|x| (x * SCALE) as u32);
    let mut pixels = Pixmap::new(width, height).ok_or_else(|| failed("it has no area".into()))?;
    resvg::render(&tree, Transform::from_scale(SCALE, SCALE), &mut pixels.as_mut());
    pixels.encode_png().map_err(|fault| failed(fault.to_string()))
}

//! LZ4 for ascending 64-bit words, such as offsets, ids and times.
//!
//! A general compressor searches for a match for every word, and finds little better than the high bytes of the word
//! before. So this writes that match without a search:
//!
//! ```text
//! token (1)  the word's changed low bytes (0 to 4)  distance = 8 (2)  more length, for repeats of the word
//! ```

const WORD: usize = 8;
const MIN_MATCH: usize = 4;
/// LZ4 ends in literals, and its last match begins at least 12 bytes before the end.
const LAST_WORDS: usize = 2;
/// The most that a token's half can count. More follows in further bytes.
const NIBBLE: usize = 15;

/// The size of the block that it wrote, unless the bytes are of another kind. `out` has LZ4's usual bound.
pub(super) fn compress(plain: &[u8], out: &mut [u8]) -> Option<usize> {
    let words = plain.as_chunks::<WORD>().0;
    let words = words.get(..words.len().checked_sub(LAST_WORDS)?).filter(|words| words.len() > 1)?;
    let (mut previous, mut next, mut end) = (u64::from_le_bytes(words[0]), 1, 0);
    while let Some(bytes) = words.get(next) {
        let word = u64::from_le_bytes(*bytes);
        let changed = WORD - (word ^ previous).leading_zeros() as usize / 8;
        if word < previous || changed > WORD - MIN_MATCH {
            return None;
        }
        let (extra, repeats) =
            (WORD - MIN_MATCH - changed, words[next + 1..].iter().take_while(|it| *it == bytes).count());
        if next > 1 && repeats == 0 {
            let low_bytes = word & ((1 << (8 * changed)) - 1);
            let whole = (changed << 4 | extra) as u64 | low_bytes << 8 | (WORD as u64) << (8 + 8 * changed);
            out[end..][..WORD].copy_from_slice(&whole.to_le_bytes());
            end += 3 + changed;
        } else {
            let start = if next == 1 { 0 } else { next * WORD };
            end += sequence(&plain[start..next * WORD + changed], Some(extra + repeats * WORD), &mut out[end..]);
        }
        (previous, next) = (word, next + 1 + repeats);
    }
    Some(end + sequence(&plain[next * WORD..], None, &mut out[end..]))
}

/// Writes literals, and then a match that is `extra` bytes longer than the shortest.
fn sequence(literals: &[u8], extra: Option<usize>, out: &mut [u8]) -> usize {
    out[0] = (literals.len().min(NIBBLE) << 4 | extra.unwrap_or(0).min(NIBBLE)) as u8;
    let mut end = 1 + long_count(literals.len(), &mut out[1..]);
    out[end..][..literals.len()].copy_from_slice(literals);
    end += literals.len();
    let Some(extra) = extra else { return end };
    out[end..][..2].copy_from_slice(&(WORD as u16).to_le_bytes());
    end + 2 + long_count(extra, &mut out[end + 2..])
}

fn long_count(count: usize, out: &mut [u8]) -> usize {
    let Some(rest) = count.checked_sub(NIBBLE) else { return 0 };
    out[..rest / 255].fill(255);
    out[rest / 255] = (rest % 255) as u8;
    rest / 255 + 1
}

#[cfg(test)]
mod tests {
    use lz4_flex::block::{decompress, get_maximum_output_size};

    use super::*;

    fn compressed(plain: &[u8]) -> Option<Vec<u8>> {
        let mut out = vec![0; get_maximum_output_size(plain.len())];
        compress(plain, &mut out).map(|size| out[..size].to_vec())
    }

    fn ascending(count: usize, mut step: impl FnMut() -> u64) -> Vec<u8> {
        let mut word = 5 << 40;
        let mut next = |_| {
            word += step();
            word.to_le_bytes()
        };
        (0..count).flat_map(&mut next).collect()
    }

    #[test]
    fn any_ascending_words_come_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (count, bits, one_in) = (random.usize(4..300), random.u32(0..25), 1 << random.u32(0..8));
            let mut plain = ascending(count, || if random.u32(..one_in) == 0 { random.u64(..1 << bits) } else { 0 });
            plain.extend(vec![7; random.usize(..WORD)]);
            assert_eq!(decompress(&compressed(&plain).unwrap(), plain.len()).unwrap(), plain);
        }
    }

    #[test]
    fn it_is_about_as_small_as_a_search_makes_it() {
        let mut random = fastrand::Rng::with_seed(2);
        for steps in [0..1, 1..2, 0..4, 5..9, 60..100, 0..50_000] {
            let plain = ascending(100_000, || random.u64(steps.clone()));
            let (ours, searched) = (compressed(&plain).unwrap().len(), lz4_flex::compress(&plain).len());
            assert!(ours <= searched + searched / 10, "{steps:?}: {ours} and {searched}");
        }
    }

    #[test]
    fn other_bytes_are_left_to_the_search() {
        for words in [&[1_u64, 2, 3][..], &[1, 2, 1, 2, 3, 4], &[1, 1 << 32, 1 << 33, 1 << 34]] {
            assert_eq!(compressed(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>()), None);
        }
    }
}

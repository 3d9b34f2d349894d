//! The tokens of some statements without their spaces and comments, and text to put among them.

use datafusion::common::Result;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

pub(super) struct Words {
    /// The last one is the end of the text.
    words: Vec<Word>,
}

struct Word {
    spaces: Vec<TokenWithSpan>,
    inserted: String,
    token: TokenWithSpan,
    is_removed: bool,
}

impl Words {
    pub(super) fn new(tokens: Vec<TokenWithSpan>) -> Self {
        let (mut words, mut spaces) = (Vec::new(), Vec::new());
        for token in tokens.into_iter().chain([TokenWithSpan::new_eof()]) {
            if matches!(token.token, Token::Whitespace(_)) {
                spaces.push(token);
            } else {
                words.push(Word {
                    spaces: std::mem::take(&mut spaces),
                    inserted: String::new(),
                    token,
                    is_removed: false,
                });
            }
        }
        Self { words }
    }

    pub(super) fn len(&self) -> usize {
        self.words.len()
    }

    /// As it was written.
    pub(super) fn token(&self, at: usize) -> &Token {
        &self.words[at.min(self.len() - 1)].token.token
    }

    pub(super) fn keyword(&self, at: usize) -> Keyword {
        if let Token::Word(word) = self.token(at) { word.keyword } else { Keyword::NoKeyword }
    }

    /// Whether it is one of the `names`, which spaces separate, in any letter case and without quotes.
    pub(super) fn is_any(&self, at: usize, names: &str) -> bool {
        matches!(self.token(at), Token::Word(word)
            if word.quote_style.is_none() && names.split(' ').any(|name| name.eq_ignore_ascii_case(&word.value)))
    }

    /// The first position from `start` on that passes `is_end` outside any inner brackets, or ends the brackets around.
    pub(super) fn end_of(&self, start: usize, is_end: impl Fn(usize) -> bool) -> usize {
        self.outside_brackets(start..self.len(), 1, is_end).unwrap_or(self.len() - 1)
    }

    /// The same backwards, from the position before `end`.
    pub(super) fn start_of(&self, end: usize, is_start: impl Fn(usize) -> bool) -> Option<usize> {
        self.outside_brackets((0..end).rev(), -1, is_start)
    }

    fn outside_brackets(
        &self,
        mut positions: impl Iterator<Item = usize>,
        direction: i32,
        test: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let mut depth = 0;
        positions.find(|at| {
            match self.token(*at) {
                Token::LParen | Token::LBracket | Token::LBrace => depth += direction,
                Token::RParen | Token::RBracket | Token::RBrace => depth -= direction,
                Token::SemiColon => return true,
                _ => return depth == 0 && test(*at),
            }
            depth < 0
        })
    }

    /// `text` is ours, and never a user's.
    pub(super) fn insert_before(&mut self, at: usize, text: &str) {
        let word = &mut self.words[at];
        word.inserted = format!("{} {text}", word.inserted);
    }

    pub(super) fn remove(&mut self, at: usize) {
        self.words[at].is_removed = true;
    }

    pub(super) fn into_tokens(self) -> Result<Vec<TokenWithSpan>> {
        let mut tokens = Vec::new();
        for Word { spaces, inserted, token, is_removed } in self.words {
            tokens.extend(spaces);
            if !inserted.is_empty() {
                let inserted = Tokenizer::new(&GenericDialect, &inserted).tokenize().map_err(ParserError::from)?;
                tokens.extend(inserted.into_iter().map(|part| TokenWithSpan::new(part, token.span)));
            }
            tokens.extend((!is_removed && token.token != Token::EOF).then_some(token));
        }
        Ok(tokens)
    }
}

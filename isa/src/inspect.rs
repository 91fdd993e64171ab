//! What a word of code is, by the decoder's own table, for those who read code without running it.

//! The process driven by bare cores, with no machine around them.

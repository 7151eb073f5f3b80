"""An output of `dar tag`: its layout and state, and the rules by which a run may change it."""

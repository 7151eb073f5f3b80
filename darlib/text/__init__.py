"""From markup to text, and from text to token ids."""

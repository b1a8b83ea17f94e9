"""What is particular to a codec's bitstream."""

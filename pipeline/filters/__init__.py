"""The filters, their registry and the parser of chains."""

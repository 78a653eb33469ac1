"""A verified score in other people's formats. None carries a signature, so each points at the record."""

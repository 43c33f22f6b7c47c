"""What encoder and decoder compute alike, bit for bit, on every machine."""

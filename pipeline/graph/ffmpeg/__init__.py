"""FFmpeg's filters in a chain. A chain without any never imports this, which keeps start-up
short."""

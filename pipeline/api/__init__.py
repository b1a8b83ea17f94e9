"""What programs call: `transcode`, `batch`, `info`, `Stage` and `Video`."""

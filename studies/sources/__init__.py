"""Where data comes from: paths, objects in memory, presets and downloads."""

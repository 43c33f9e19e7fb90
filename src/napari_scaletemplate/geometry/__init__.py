"""Images and their frames, the scale-space metric, poses, warps, meshes and rasters."""

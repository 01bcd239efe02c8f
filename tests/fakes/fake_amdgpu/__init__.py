"""A model of the amdgpu driver's sysfs, served as a FUSE mount. README.md describes it."""

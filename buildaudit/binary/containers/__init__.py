"""Files that hold other files: archives, packages, container images, static libraries."""

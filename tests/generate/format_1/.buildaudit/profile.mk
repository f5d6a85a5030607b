# Written by `buildaudit generate` (format 1, checksum d0857eb863f5).
# `make profile` builds what `make` builds, with the same flags plus those in launch.sh. It works in
# a copy of the sources, so the two builds never share an object file.

# Where the copy goes. Its binaries are then under tree/ there.
BUILDAUDIT_DIR ?= build-profile-make
# The goals to build there. None means the default goal.
BUILDAUDIT_GOALS ?=
# What to copy. Compiled files and files that git ignores are left out, save for sources.
BUILDAUDIT_SOURCES ?= .
# Patterns of more to leave out, such as large data, or other files that the build makes.
BUILDAUDIT_SKIP ?=
# Patterns of files to copy although they look like build products, such as prebuilt libraries.
BUILDAUDIT_KEEP ?=

buildaudit_default_goal := $(.DEFAULT_GOAL)

.PHONY: profile
profile: ; +@bash .buildaudit/make.sh $$PPID '$(BUILDAUDIT_DIR)' '$(BUILDAUDIT_SOURCES)' '$(BUILDAUDIT_SKIP)' '$(BUILDAUDIT_KEEP)' $(MAKE) $(BUILDAUDIT_GOALS)

# What ships, and its debug files, both from that one build.
.PHONY: profile-split
profile-split: profile ; rm -rf '$(BUILDAUDIT_DIR)/ship' && buildaudit split --output-dir '$(BUILDAUDIT_DIR)/ship' '$(BUILDAUDIT_DIR)/tree/'

# Leave no other trace in the project's makefile.
.buildaudit/profile.mk: ;
.DEFAULT_GOAL := $(buildaudit_default_goal)
MAKEFILE_LIST := $(filter-out .buildaudit/profile.mk,$(MAKEFILE_LIST))

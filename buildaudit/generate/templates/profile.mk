# `make @NAME@` builds what `make` builds, with the same flags plus those in launch.sh. It works in
# a copy of the sources, so the two builds never share an object file.

# Where the copy goes. Its binaries are then under tree/ there.
BUILDAUDIT_DIR ?= @DIRECTORY@
# The goals to build there. None means the default goal.
BUILDAUDIT_GOALS ?=@GOALS@
# What to copy. Compiled files and files that git ignores are left out, save for sources.
BUILDAUDIT_SOURCES ?= @SOURCES@
# Patterns of more to leave out, such as large data, or other files that the build makes.
BUILDAUDIT_SKIP ?=@SKIP@
# Patterns of files to copy although they look like build products, such as prebuilt libraries.
BUILDAUDIT_KEEP ?=@KEEP@

buildaudit_default_goal := $(.DEFAULT_GOAL)

.PHONY: @NAME@
@NAME@: ; +@bash @SCRIPTS@/make.sh $$PPID '$(BUILDAUDIT_DIR)' '$(BUILDAUDIT_SOURCES)' '$(BUILDAUDIT_SKIP)' '$(BUILDAUDIT_KEEP)' $(MAKE)@MAKEFILE@ $(BUILDAUDIT_GOALS)
@IF SPLIT@

# What ships, and its debug files, both from that one build.
.PHONY: @NAME@-split
@NAME@-split: @NAME@ ; rm -rf '$(BUILDAUDIT_DIR)/ship' && buildaudit split --output-dir '$(BUILDAUDIT_DIR)/ship' '$(BUILDAUDIT_DIR)/tree/'
@END@

# Leave no other trace in the project's makefile.
.buildaudit/profile.mk: ;
.DEFAULT_GOAL := $(buildaudit_default_goal)
MAKEFILE_LIST := $(filter-out .buildaudit/profile.mk,$(MAKEFILE_LIST))

app: main.c
	cc -O2 -s -o $@ main.c

# `make profile` builds the same code so that it can be profiled.
-include .buildaudit/profile.mk

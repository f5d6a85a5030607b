"""One audit, from paths to a report: find, read, runner, fold, suppress."""

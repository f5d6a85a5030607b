- id: buildaudit
  name: buildaudit
  description: Stop build flags that make native and CUDA code impossible to profile
  entry: buildaudit check --cache --tracked-only --allow-empty
  language: python
  # A flag's meaning depends on the whole project, not on the files that changed.
  pass_filenames: false
  # A build file can include or run a file of any name. So every file starts the hook, but for
  # prose, pictures and the sources that are only compiled.
  files: (?i)^(?!.*\.(md|rst|adoc|png|jpe?g|gif|svg|pdf|c|cc|cpp|cxx|cu|cuh|hip|f|f90)$)

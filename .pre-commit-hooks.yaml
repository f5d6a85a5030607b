- id: buildaudit
  name: buildaudit
  description: Stop build flags that make native and CUDA code impossible to profile
  entry: buildaudit check --cache --tracked-only --allow-empty
  language: python
  # A flag's meaning depends on the whole project, not on the files that changed.
  pass_filenames: false
  # A build file can include, run or glob for a file of any name, so only prose and pictures are out.
  exclude: (?i)\.(md|rst|adoc|png|jpe?g|gif|svg|pdf)$

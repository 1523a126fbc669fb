# Counts the names that sound alike, with a C program that knows nothing of Weir.
#   weir run examples/command/app.yaml
name: sounds
source: {file: names.txt, format: lines}
stages:
  - module: ./soundex
    args: [-c]
    per: batch
  - service: regex
    config: {pattern: '(?P<code>.+)'}
  - service: aggregate
    config: {by: code, values: {names: count()}}
sink: {file: "-"}

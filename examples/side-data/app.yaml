# Two stages with side data: a table for the built-in lookup, and a file that an operator reads.
#   weir run examples/side-data/app.yaml
name: ships
source: {file: positions.csv}
stages:
  - service: lookup
    files: {table: ships.csv}
    config: {by: ship}
  - module: ./nearest
    files: {ports: ports.json}
sink: {file: "-"}

# Daily and monthly figures for each station, by Beijing's calendar. Each station has a file of
# its own, with the local date and hour in four columns. The readings are made up.
source:
  file: stations/*.csv
stages:
  - split:
      - stages:
          - service: aggregate
            config:
              by: station
              time: &local make_time(year, month, day, hour)
              time_zone: Asia/Shanghai
              window: day
              values: {pm: avg(`PM2.5`), co: max(CO), worst_hour: "arg_max(hour, CO)", measured: count(number(`PM2.5`))}
        sink: {file: days.csv}
      - stages:
          - service: aggregate
            config:
              by: station
              time: *local
              time_zone: Asia/Shanghai
              window: month
              values: {pm: avg(`PM2.5`), median: "quantile(`PM2.5`, 0.5)", hours_over_75: count_if(`PM2.5` > 75)}
        sink: {file: months.csv}

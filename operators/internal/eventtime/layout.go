package eventtime

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// directives gives Go's notation for each of strftime's. Those of one digit
// also read two. A fraction of a second is read whether or not a layout has it.
var directives = [256]string{
	'Y': "2006", 'y': "06", 'm': "1", 'd': "2", 'e': "_2", 'j': "002", 'b': "Jan", 'B': "January", 'a': "Mon", 'A': "Monday",
	'H': "15", 'I': "3", 'M': "04", 'S': "05", 'f': "999999999", 'p': "PM", 'z': "Z0700", 'Z': "MST",
	'F': "2006-01-02", 'T': "15:04:05", '%': "%",
}

// goLayout checks a layout in strftime's notation or Go's, and returns it in Go's.
func goLayout(given string) (string, error) {
	sample := time.Date(2024, time.November, 23, 0, 0, 0, 0, time.UTC)
	var layout string
	for rest := given; rest != ""; {
		before, after, found := strings.Cut(rest, "%")
		layout += before
		switch {
		case before != given && sample.Format(before) != before: // Go's notation has no escapes
			return "", errors.New(strconv.Quote(before) + " cannot be fixed text, since it would be read as part of the time; " +
				"use a directive for it, such as %:z for +01:00")
		case !found:
			rest = ""
		case strings.HasPrefix(after, ":z"):
			layout, rest = layout+"Z07:00", after[2:]
		case after == "" || directives[after[0]] == "":
			return "", errors.New("unknown directive " + strconv.Quote("%"+after[:min(1, len(after))]) +
				"; the known ones are %Y %y %m %d %e %j %b %B %a %A %H %I %M %S %f %p %z %:z %Z %F %T")
		case after[0] == 'f' && !strings.HasSuffix(before, ".") && !strings.HasSuffix(before, ","):
			return "", errors.New("%f must follow a point or a comma, as in %S.%f")
		default:
			layout, rest = layout+directive(after, layout), after[1:]
		}
	}
	if t, err := time.Parse(layout, sample.Format(layout)); err != nil || t.Year() != sample.Year() {
		return "", errors.New(strconv.Quote(given) + ` is not a layout with a year in it, such as "%d/%m/%Y %H:%M:%S" or ` +
			`"02/01/2006 15:04:05", nor one of unix, unix_ms, unix_us and unix_ns`)
	}
	return layout, nil
}

// directive translates the one that text starts with. With no separator beside
// it, a number has to have two digits.
func directive(text, before string) string {
	notation := directives[text[0]]
	packed := strings.HasPrefix(text[1:], "%") || before != "" && (before[len(before)-1]-'0' <= 9 || before[len(before)-1] == '_')
	if packed && len(notation) == 1 && notation != "%" {
		return "0" + notation
	}
	return notation
}

// hasOffset reports whether a layout in Go's notation reads the zone as a number.
func hasOffset(layout string) bool {
	return strings.Contains(layout, "Z07") || strings.Contains(layout, "-07")
}

// LoadZone returns the zone with an IANA name, or at an offset such as +08:00. "" is UTC.
func LoadZone(name string) (*time.Location, error) {
	c := cursor{text: name}
	if offset := c.offset(); !c.failed && c.at == len(name) {
		return time.FixedZone(name, int(offset)), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" { // hosts may be anywhere
		return nil, errors.New("unknown zone " + strconv.Quote(name) + `; give a name such as Europe/Rome, or an offset such as "+08:00"`)
	}
	return zone, nil
}

package eventtime

import "github.com/weir/weir/sdk/field"

// doubt is a set of the ways in which a time may have been meant otherwise than it was read.
type doubt uint8

const (
	in1970 doubt = 1 << iota
	repeatedHour
	skippedHour
)

func (p *Parser) note(kind doubt, v field.Value) {
	if kind&^p.doubted == 0 {
		return
	}
	p.doubted |= kind
	const mend = `; if the clock that wrote it does not change, give time_zone as an offset, such as "+01:00"`
	var what string
	switch kind {
	case in1970:
		what = "as seconds since the epoch is in 1970; set time_layout to unix if that is meant, " +
			`and otherwise to its form, such as excel for a spreadsheet's serial numbers or "%Y" for years`
	case repeatedHour:
		what = "came twice in " + p.zone.location.String() + " as clocks went back, and is taken for the later" + mend
	case skippedHour:
		what = "never came in " + p.zone.location.String() + " as clocks went forward, and is read by the old offset" + mend
	}
	p.untold = append(p.untold, holding(v, what))
}

// Doubt returns a warning about a time that was read in one of two possible ways,
// or "". Its text follows the field's name. Each kind of warning is given once.
func (p *Parser) Doubt() string {
	if len(p.untold) == 0 {
		return ""
	}
	warning := p.untold[0]
	p.untold = p.untold[1:]
	return warning
}

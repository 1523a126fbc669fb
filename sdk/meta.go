package sdk

import "errors"

// Meta returns what is known of the record in hand besides its bytes, or "":
//
//	source       the name of its source
//	file         the path of its file
//	topic        its topic or subject
//	key          its key in Kafka
//	time         when its broker or sender stamped it, as RFC 3339 in UTC
//	header.NAME  a header of its message or request
func (o *Output) Meta(name string) string {
	value, _ := o.LookupMeta(name)
	return string(value)
}

// LookupMeta is [Provenance.LookupMeta] for the record in hand.
func (o *Output) LookupMeta(name string) (value []byte, found bool) {
	return o.At(o.origin).LookupMeta(name)
}

// LookupMeta is [Output.Meta] without a copy. The value is valid until the next lookup.
func (p Provenance) LookupMeta(name string) (value []byte, found bool) {
	o := p.out
	size := o.host.meta(p.origin, name, o.metaValue)
	if size < 0 {
		return nil, false
	}
	if size > len(o.metaValue) {
		o.metaValue = make([]byte, 2*size)
		o.host.meta(p.origin, name, o.metaValue)
	}
	return o.metaValue[:size:size], true
}

// UseMeta is called in a [Setup], to name something that the operator will ask
// of [Output.Meta]. Batches then carry only what was named. For an operator that
// calls Meta and names nothing, they carry all that there is.
func UseMeta(name string) error {
	const header = "header."
	switch {
	case name == "source", name == "file", name == "topic", name == "key", name == "time":
	case len(name) > len(header) && name[:len(header)] == header:
	default:
		return errors.New(`there is no metadata called "` + name + `"; there are source, file, topic, key, time and header.NAME`)
	}
	hostUseMeta(name)
	return nil
}

package provenance

// AllHeaders names all of a record's headers as one value, in their order and letter case. AllMetadata leaves it out.
const AllHeaders = "headers"

// AppendHeaders appends a section for each name and each value.
func AppendHeaders(dst []byte, headers []Header) []byte {
	for _, h := range headers {
		dst = Table(dst).with([]byte(h.Name)).with([]byte(h.Value))
	}
	return dst
}

// ParseHeaders reads what AppendHeaders wrote.
func ParseHeaders(list []byte) (headers []Header) {
	for rest := Table(list); len(rest) > 0; {
		var name, value []byte
		name, rest = rest.cut()
		value, rest = rest.cut()
		headers = append(headers, Header{string(name), string(value)})
	}
	return headers
}

package framing

import "encoding/json"

// Marshal encodes a request or reply: a []byte as it is, anything else as JSON.
func Marshal[T any](value T) ([]byte, error) {
	if raw, ok := any(&value).(*[]byte); ok {
		return *raw, nil
	}
	return json.Marshal(value)
}

// Unmarshal is the inverse of Marshal.
func Unmarshal[T any](body []byte) (T, error) {
	var value T
	if raw, ok := any(&value).(*[]byte); ok {
		*raw = body
		return value, nil
	}
	err := json.Unmarshal(body, &value)
	return value, err
}

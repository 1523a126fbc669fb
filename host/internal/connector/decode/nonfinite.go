package decode

import "bytes"

// nonFinite is how Python and JavaScript write the numbers that JSON lacks.
var nonFinite = []string{"NaN", "-NaN", "Infinity", "-Infinity"}

// NullNonFinite returns a value with null for each such number, and whether it is then valid JSON.
func NullNonFinite(value []byte) ([]byte, bool) {
	if ValidJSON(value) {
		return value, true
	}
	if !bytes.Contains(value, []byte("NaN")) && !bytes.Contains(value, []byte("Infinity")) {
		return value, false
	}
	mended, copied := make([]byte, 0, len(value)), 0
	for i := 0; i >= 0 && i < len(value); {
		if value[i] == '"' {
			i = skipString(value, i)
			continue
		}
		for _, word := range nonFinite {
			if end := skipWord(value, i, word); end >= 0 {
				mended = append(append(mended, value[copied:i]...), "null"...)
				copied = end
				break
			}
		}
		i = max(i+1, copied)
	}
	mended = append(mended, value[copied:]...)
	return mended, ValidJSON(mended)
}

// isJSON reports whether a value is valid JSON, but for such numbers.
func isJSON(value []byte) bool {
	_, valid := NullNonFinite(value)
	return valid
}

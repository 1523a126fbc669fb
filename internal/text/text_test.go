package text

import "testing"

func TestDecode(t *testing.T) {
	for data, want := range map[string]string{
		"": "", "a": "a", "é": "é", "\ufeffé": "é", "\ufeff": "", "caf\xe9": "caf\xe9", "\ufeffcaf\xe9": "caf\xe9",
		"\xff\xfe\xe9\x00": "é", "\xfe\xff\x00\xe9": "é", "\xff\xfea\x00b": "a\ufffd",
	} {
		if got := string(Decode([]byte(data))); got != want {
			t.Errorf("%q gives %q, want %q", data, got, want)
		}
	}
}

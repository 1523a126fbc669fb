package console

import "testing"

func TestUnits(t *testing.T) {
	for _, test := range [][2]string{
		{Count(-123456), "-123,456"}, {Count(1234567), "1,234,567"}, {Rate(999.6), "1,000/s"},
		{Seconds(0), "-"}, {Seconds(999.6e-6), "1 ms"}, {Seconds(1234), "1234 s"},
		{Size(12), "12 B"}, {Size(1023), "1023 B"}, {Size(3 << 19), "1.5 MiB"}, {Size(2000 << 30), "2000 GiB"},
	} {
		if test[0] != test[1] {
			t.Errorf("got %q, want %q", test[0], test[1])
		}
	}
}

// Package healthtest puts applications into every kind of trouble at once, on real hosts,
// and reads the status, the metrics and the page. It has only tests.
package healthtest

package dashboard

import "time"

const (
	// sampleInterval is the time between two points of a chart.
	sampleInterval = time.Second
	// A sample asks every host about every application. While no page has been open for watchedFor,
	// the interval grows by one for each sizePerInterval hosts and applications, up to slowestInterval.
	watchedFor      = time.Minute
	sizePerInterval = 25
	slowestInterval = 10 * time.Second
	// historySpan is how far back the charts go.
	historySpan = 10 * time.Minute
	// keptReplans bounds the marks on the charts, shownLogLines the log on the page,
	// and trailPoints the path that leads to the current point in the feasible region.
	keptReplans   = 500
	shownLogLines = 200
	trailPoints   = 30
	// keptMoments is how many paused pages can still show other applications.
	keptMoments = 8
	// Each second the live sample takes sampleRoom bytes from a host, and shows sampleRecords, cut to sampleLongest bytes.
	sampleRoom, sampleRecords, sampleLongest = 4 << 10, 5, 1 << 10

	// askTimeout is how long the cluster may take to answer.
	askTimeout = 5 * time.Second
	// These keep slow or idle clients from holding connections. A profile extends its own deadline.
	requestTimeout  = 10 * time.Second
	responseTimeout = time.Minute
	idleTimeout     = 2 * time.Minute
	maxHeader       = 64 << 10
	// minSecret is the least length of a secret, since guesses are not slowed down.
	minSecret = 16
)

package status

// Sample is some of the records that have passed a point of an application.
type Sample struct {
	Records []Record `json:"records"`
	// Skipped counts those that came faster than they were taken.
	Skipped int64 `json:"skipped"`
	// State is the application's. Unless it is running, no more will come.
	State State `json:"state"`
}

// Record is a record, or the start of one that has a greater Size.
type Record struct {
	Bytes []byte `json:"bytes"`
	Size  int    `json:"size"`
}

package status

import "time"

// Keyed is the state of a keyed stage.
type Keyed struct {
	Keys  int64 `json:"keys"`
	Bytes int64 `json:"bytes"`
	// Slots counts the slots that each host holds, and Moving those on their way to another.
	Slots  map[string]int `json:"slots"`
	Moving int            `json:"moving"`
	// Moves counts the moves made, and RecentMoves has the latest, oldest first.
	Moves       int64  `json:"moves"`
	RecentMoves []Move `json:"recent_moves,omitempty"`
	// HotShare is the fraction of the stage's records that have one key, if no plan can help that.
	// HotKey is that key as JSON. Like a record, it is shown only to those who may see records.
	HotShare float64 `json:"hot_share,omitempty"`
	HotKey   string  `json:"hot_key,omitempty"`
}

// Move is keyed state that went from one host to another.
type Move struct {
	Time time.Time `json:"time"`
	// Took is the seconds from its beginning to Time.
	Took  float64 `json:"took"`
	From  string  `json:"from"`
	To    string  `json:"to"`
	Slots int     `json:"slots"`
	Bytes int64   `json:"bytes"`
}

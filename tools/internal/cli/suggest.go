package cli

import "github.com/xrash/smetrics"

// nearest returns the known word that word is most likely a slip for, or "" if none is close.
func nearest(word string, known []string) string {
	const (
		closeEnough = 0.75 // Jaro-Winkler similarity, from 0 to 1
		boostAbove  = 0.7  // the measure's usual constants
		prefixSize  = 4
	)
	best, bestScore := "", closeEnough
	for _, candidate := range known {
		score := smetrics.JaroWinkler(word, candidate, boostAbove, prefixSize)
		// The measure is harsh on short words, such as "rnu" for "run".
		if len(word) > 2 && smetrics.WagnerFischer(word, candidate, 1, 1, 2) <= 2 {
			score = max(score, closeEnough+score/10)
		}
		if score > bestScore {
			best, bestScore = candidate, score
		}
	}
	return best
}

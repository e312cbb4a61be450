package text

import "fmt"

// Percent writes a part of a whole, to the nearest hundredth.
func Percent(part, whole int64) string {
	return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(max(1, whole)))
}

package sample

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxNameBytes = 200 // Comparing names takes quadratic time, and nobody mistypes one this long.
	maxListed    = 40
)

// Suggest returns the end of a message about an unknown name: `did you mean "x"?` if one of the known names is
// near it, and otherwise `use one of a, b, c`.
func Suggest(name string, known []string) string {
	if nearest, ok := nearest(name, known); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	switch {
	case len(known) == 0:
		return "there are none to choose from"
	case len(known) > maxListed:
		return fmt.Sprintf("use one of %s and %d more", strings.Join(known[:maxListed], ", "), len(known)-maxListed)
	}
	return "use one of " + strings.Join(known, ", ")
}

// nearest ignores letter case and separators. A name is near if a third of it is wrong, or if it holds the other.
func nearest(name string, known []string) (best string, ok bool) {
	if len(name) > maxNameBytes {
		return "", false
	}
	separators := strings.NewReplacer("_", "", "-", "", " ", "")
	name = separators.Replace(strings.ToLower(name))
	least := 0
	for _, candidate := range known {
		plain := separators.Replace(strings.ToLower(candidate))
		distance := levenshtein.ComputeDistance(name, plain)
		holds := min(len(name), len(plain)) >= 4 && (strings.Contains(plain, name) || strings.Contains(name, plain))
		if (distance <= (len(name)+2)/3 && distance < len(name) || holds) && (!ok || distance < least) {
			best, least, ok = candidate, distance, true
		}
	}
	return best, ok
}

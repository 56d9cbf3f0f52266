package manifest

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// spellings holds how each label of a field was first typed, by its lower case.
type spellings map[string]string

// check refuses "Owl" beside "owl", which would silently be two classes. Single letters are classes as they are.
func (s spellings) check(label string) error {
	lower := strings.ToLower(label)
	switch first, seen := s[lower]; {
	case !seen:
		s[strings.Clone(lower)] = strings.Clone(label)
	case first != label && utf8.RuneCountInString(label) > 1:
		return fmt.Errorf("%.60q differs from the earlier %.60q only in letter case; spell them alike if they are one class, "+
			"or else rename one", label, first)
	}
	return nil
}

package sample

import (
	"errors"
	"fmt"
)

// badError marks a fault in a sample's own bytes, which reading again cannot cure.
type badError struct{ error }

func (e badError) Unwrap() error { return e.error }

// Badf reports an unreadable sample: corrupt, unsupported, too large, or a dangling link.
// Such a sample gets a stand-in. Any other error stops the stream, so a passing fault never shrinks an epoch.
func Badf(format string, args ...any) error { return badError{fmt.Errorf(format, args...)} }

// IsBad reports whether err wraps an error from Badf.
func IsBad(err error) bool { return errors.As(err, &badError{}) }

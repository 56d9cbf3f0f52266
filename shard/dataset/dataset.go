// Package dataset lists sources and reads their samples. All source I/O passes through it.
//
// A format, in a subpackage, is a Config that describes its samples to a Builder. The result is a Table: columns
// with no pointer per sample, which a Library saves, shares and hands out as a Listing.
package dataset

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// The limits of a source.
const (
	MaxSamples = 200_000_000
	// MaxFiles bounds the files and folders that one listing may look at.
	MaxFiles = 1_000_000_000
	// MaxRecord is the most bytes in one picture, array or record.
	MaxRecord = 1 << 30
	// MaxClasses is the most class names, and bounds the label values that get one.
	MaxClasses = 1 << 24
)

// Config is the settings of one source. Equal settings must marshal to equal JSON.
type Config interface {
	// List describes every sample, in an order that is the same on every host.
	List(ctx context.Context, b *Builder) error
}

// Format is one entry in the catalog of source types.
type Format struct {
	Name, Help string
	New        func() Config
}

// ReaderConfig is a Config whose fields are more than ranges of files.
type ReaderConfig interface {
	Config
	// NewReader is called once for a table that is in memory, whether just listed or loaded from disk.
	NewReader(ctx context.Context, t *Table) (Reader, error)
}

// Reader reads the fields that are not Listed, concurrently and in any order.
// It is not asked for what the Builder was told is Bad, nor for dangling links and missing files.
type Reader interface {
	// Read uses and grows *buf. It may block beyond ctx: the caller is shielded from that.
	Read(ctx context.Context, i, field, frame int, buf *[]byte) (sample.Data, error)
	Close() error
}

// SequenceReader is a Reader with samples whose frames can only be decoded from the first on.
type SequenceReader interface {
	Reader
	// Decoder names the program that decodes them, with its version; "" if no sample needs one.
	Decoder() string
	Sequential(i int) bool
	// EachFrame must return promptly once ctx ends.
	EachFrame(ctx context.Context, i, field int, visit func(t int, d sample.Data) error) error
}

// Env is what a Library needs from its daemon.
type Env struct {
	// Dir holds saved listings. If it is empty, none are saved.
	Dir string
	// Roots, if any, are the only folders and URL prefixes that may be listed or read.
	Roots   []string
	Scratch Scratch
	Logger  *slog.Logger
}

// ConfigError reports what the spec got wrong, as opposed to a fault in the data.
type ConfigError struct{ Err error }

func (e *ConfigError) Error() string { return e.Err.Error() }
func (e *ConfigError) Unwrap() error { return e.Err }

// Configf returns a *ConfigError.
func Configf(format string, args ...any) error { return &ConfigError{fmt.Errorf(format, args...)} }

// ImageExtensions are the endings by which pictures are listed.
var ImageExtensions = []string{".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".jpe", ".jfif", ".mpo", ".ppm", ".pgm"}

// HasExtension reports whether name ends in one of the extensions, in any letter case.
func HasExtension(name string, extensions []string) bool {
	ending := path.Ext(name)
	return slices.ContainsFunc(extensions, func(e string) bool { return len(e) == len(ending) && strings.EqualFold(e, ending) })
}

// IsImage reports whether name is that of a picture.
func IsImage(name string) bool { return HasExtension(name, ImageExtensions) }

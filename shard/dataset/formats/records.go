package formats

import "github.com/shardfeed/shardfeed/shard/dataset"

// records returns the types whose samples are rows or records.
func records() []dataset.Format {
	return []dataset.Format{}
}

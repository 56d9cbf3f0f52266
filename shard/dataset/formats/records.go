package formats

import (
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/manifest"
	"github.com/shardfeed/shardfeed/shard/dataset/parquet"
	"github.com/shardfeed/shardfeed/shard/dataset/tfrecord"
	"github.com/shardfeed/shardfeed/shard/dataset/webdataset"
)

// records returns the types whose samples are rows or records.
func records() []dataset.Format {
	return []dataset.Format{
		format[manifest.Config]("manifest", "Files named by the rows of a CSV, TSV or JSON Lines file."),
		format[webdataset.Config]("webdataset", "Tars, plain or gzipped, in which the members of a sample share a name."),
		format[tfrecord.Config]("tfrecord", "TFRecord files of Examples or SequenceExamples, plain or gzipped."),
		format[parquet.Config]("parquet", "Parquet files, such as the image data sets of Hugging Face."),
	}
}

// Whole pictures through libjpeg-turbo. Its errors are longjmps, which must not cross into Go.
#include <stddef.h>

enum { SF_OK, SF_CORRUPT, SF_TRUNCATED, SF_UNSUPPORTED, SF_TOO_MANY_SCANS, SF_NO_MEMORY, SF_NO_ROOM };

#define SF_MAX_SCANS 100
#define SF_MESSAGE_BYTES 200

typedef struct {
  size_t length;                  // of an encoded picture
  char message[SF_MESSAGE_BYTES]; // of a failure
} sf_report;

// Decodes a JPEG of skip+width by height pixels, without its first skip columns, to 1, 3 or 4 (CMYK) channels.
int sf_decode(const unsigned char *src, size_t length, unsigned char *pixels, int skip, int width, int height,
              int channels, sf_report *report);

// Encodes grey or RGB pixels with the standard Huffman tables, colour at 4:2:0.
int sf_encode(const unsigned char *pixels, int width, int height, int channels, int quality, unsigned char *dst,
              size_t room, sf_report *report);

const char *sf_version(void);

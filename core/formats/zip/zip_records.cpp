#include "core/formats/zip/zip_records.h"

#include <libdeflate.h>

namespace ember::zip {

void ChecksumOutput::put(ByteSpan bytes) {
    if (bytes.empty())
        return;  // a null buffer would reset the checksum
    m_checksum = libdeflate_crc32(m_checksum, bytes.data(), bytes.size());
    m_target.write(bytes);
}

}  // namespace ember::zip

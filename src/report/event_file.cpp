#include "report/event_file.h"

#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace ingot::report {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr size_t kBufferBytes = size_t{1} << 20;

// Field numbers and enumerators of TensorFlow's event.proto, summary.proto and tensor.proto.
enum EventField { kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5, kSessionLog = 7 };
enum ValueField { kTag = 1, kSimpleValue = 2, kHisto = 5, kTensor = 8, kMetadata = 9 };
enum HistoField { kMin = 1, kMax, kNum, kSum, kSumSquares, kBucketLimit, kBucket };
enum TensorField { kDtype = 1, kStringVal = 8 };
constexpr int kSummaryValue = 1;
constexpr int kPluginData = 1;
constexpr int kPluginName = 1;
constexpr int kSessionStatus = 1;
constexpr int kSessionStart = 1;
constexpr int kStringType = 7;

template <class T>
void append_raw(T value, std::string& bytes) {
  bytes.append(std::bit_cast<std::array<char, sizeof value>>(value).data(), sizeof value);
}

/// The little of protobuf's wire format that events need.
class Message {
 public:
  Message& integer(int field, uint64_t value) { return key(field, kVarint).varint(value); }
  Message& real(int field, double value) {
    append_raw(value, key(field, kFixed64).bytes_);
    return *this;
  }
  Message& real(int field, float value) {
    append_raw(value, key(field, kFixed32).bytes_);
    return *this;
  }
  Message& string(int field, std::string_view value) {
    key(field, kSized).varint(value.size()).bytes_ += value;
    return *this;
  }
  Message& message(int field, const Message& value) { return string(field, value.bytes_); }

  const std::string& bytes() const { return bytes_; }

 private:
  enum WireType { kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5 };

  Message& key(int field, WireType type) { return varint(field << 3 | type); }
  Message& varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
    return *this;
  }

  std::string bytes_;
};

/// CRC-32C, rotated and offset as TFRecord wants. zlib has only the other polynomial.
uint32_t masked_crc(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      uint32_t crc = byte;
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82f63b78);
      table[byte] = crc;
    }
    return table;
  }();
  uint32_t crc = ~uint32_t{0};
  for (const char byte : bytes) crc = (crc >> 8) ^ kTable[static_cast<uint8_t>(crc ^ byte)];
  return std::rotr(~crc, 15) + 0xa282ead8;
}

std::string in_summary(const Message& value) {
  return Message().message(kSummaryValue, value).bytes();
}

}  // namespace

void Summary::add_scalar(std::string_view tag, double value) {
  bytes_ += in_summary(Message().string(kTag, tag).real(kSimpleValue, static_cast<float>(value)));
}

void Summary::add_histogram(std::string_view tag, const Histogram& histogram) {
  const auto& [min, max, sum_squares, counts] = histogram;
  const auto bins = static_cast<double>(counts.size());
  Message histo;
  double sum = 0;  // as if each value lay in the middle of its bin
  for (size_t bin = 0; bin < counts.size(); ++bin) {
    const auto left = static_cast<double>(bin);
    histo.real(kBucketLimit, std::lerp(min, max, (left + 1) / bins)).real(kBucket, counts[bin]);
    sum += counts[bin] * std::lerp(min, max, (left + 0.5) / bins);
  }
  histo.real(kMin, min).real(kMax, max).real(kSum, sum).real(kSumSquares, sum_squares);
  histo.real(kNum, std::reduce(counts.begin(), counts.end()));
  bytes_ += in_summary(Message().string(kTag, tag).message(kHisto, histo));
}

void Summary::add_text(std::string_view tag, std::string_view text) {
  // Unlike a fence, an indented block cannot be closed by its content.
  std::string block = "    ";
  for (const char byte : text) block += byte == '\n' ? "\n    " : std::string(1, byte);
  bytes_ += in_summary(
      Message()
          .string(kTag, tag)
          .message(kTensor, Message().integer(kDtype, kStringType).string(kStringVal, block))
          .message(kMetadata,
                   Message().message(kPluginData, Message().string(kPluginName, "text"))));
}

EventFile::EventFile(const fs::path& path, double time) : file_(path) {
  add_record(Message().real(kWallTime, time).string(kFileVersion, "brain.Event:2").bytes());
  add_record(Message()
                 .real(kWallTime, time)
                 .message(kSessionLog, Message().integer(kSessionStatus, kSessionStart))
                 .bytes());
}

void EventFile::add(int64_t step, double time, const Summary& summary) {
  add_record(Message()
                 .real(kWallTime, time)
                 .integer(kStep, step)
                 .string(kSummary, summary.bytes())
                 .bytes());
  if (buffer_.size() >= kBufferBytes) flush();
}

void EventFile::flush() { file_.write(std::exchange(buffer_, {})); }

void EventFile::add_record(std::string_view event) {
  std::string length;
  append_raw(uint64_t{event.size()}, length);
  for (const std::string_view part : {std::string_view(length), event}) {
    buffer_ += part;
    append_raw(masked_crc(part), buffer_);
  }
}

}  // namespace ingot::report

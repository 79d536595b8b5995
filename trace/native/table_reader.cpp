#include "trace/native/table_reader.h"

#include <algorithm>
#include <map>

#include "trace/limits.h"
#include "trace/native/columns.h"
#include "trace/native/fields.h"
#include "trace/native/records.h"
#include "trace/native/sample_format.h"
#include "trace/native/table_format.h"

namespace mixtrace::trace::native {
namespace {

constexpr const char* kUnknown = "<unknown>";

// A table whose rows may arrive with holes.
template <typename Row>
class SparseTable {
 public:
  SparseTable(std::vector<Row>& rows, Row placeholder, MemoryBudget& budget)
      : rows_(rows), placeholder_(std::move(placeholder)), budget_(budget) {}

  // For an id below kMaxIds.
  Row& at(std::size_t id) {
    if (id >= rows_.size()) {
      budget_.spend((id + 1 - rows_.size()) * sizeof(Row));
      rows_.resize(id + 1, placeholder_);
    }
    return rows_[id];
  }

  bool define(std::size_t id, Row row) {
    if (id >= kMaxIds) return false;
    at(id) = std::move(row);
    ++defined_;
    return true;
  }

  template <typename Id>
  bool refer_to(Id id) {
    if (index_of(id) >= kMaxIds) return false;
    at(index_of(id));
    return true;
  }

  bool has_holes() const { return defined_ < rows_.size(); }

 private:
  std::vector<Row>& rows_;
  const Row placeholder_;
  MemoryBudget& budget_;
  std::size_t defined_ = 0;
};

// A stream has the name that its thread had at its start, so what came before does not count.
void apply_renamings(std::vector<Renaming> renamings, std::vector<Stream>& streams) {
  if (renamings.empty()) return;
  std::map<std::pair<SessionId, std::int32_t>, std::map<Nanos, Stream*>> threads;
  for (Stream& stream : streams) threads[{stream.session, stream.tid}][stream.start] = &stream;
  std::ranges::stable_sort(renamings, {}, &Renaming::time);
  for (const auto& [session, tid, time, name] : renamings) {
    const std::map<Nanos, Stream*>& by_start = threads[{session, tid}];
    const auto next = by_start.upper_bound(time);
    if (next == by_start.begin()) continue;
    Stream& stream = *std::prev(next)->second;
    // Where an id is used again, the news is of the thread that is nearer in time.
    const bool is_for_next =
        next != by_start.end() && time > stream.end && next->first - time < time - stream.end;
    if (!is_for_next) stream.rename(time, name);
  }
}

class TableReader {
 public:
  TableReader(Tables& tables, MemoryBudget& budget)
      : tables_(tables),
        budget_(budget),
        modules_(tables.metadata.modules, {.path = kUnknown}, budget),
        functions_(tables.metadata.functions, {.symbol = kUnknown}, budget),
        sessions_(tables.metadata.sessions, {.executable = kUnknown}, budget),
        streams_(tables.metadata.streams, {.name = kUnknown}, budget),
        stacks_(tables.metadata.samples.stacks, {}, budget),
        files_(tables.metadata.samples.files, {}, budget),
        lines_(tables.metadata.samples.lines, {}, budget) {
    functions_.define(0, {.symbol = kUnknown});
    stacks_.define(0, {});
    files_.define(0, {});
    lines_.define(0, {});
  }

  // Returns false if the record is malformed.
  bool read(RecordType type, FieldReader head, std::string_view body) {
    FieldReader fields(body);
    std::uint32_t id = 0;
    const bool has_id = head(id) && id < kMaxIds;
    switch (type) {
      case RecordType::kModule: {
        Module module;
        return has_id && visit_module(module, fields) && modules_.define(id, std::move(module));
      }
      case RecordType::kFunctions:
        return has_id &&
               read_block(id, head.number(),
                          read_column(body, ColumnTag::kFunctions, kMaxFunctionBlockSize, buffer_),
                          &TableReader::read_function);
      case RecordType::kStacks:
        return has_id && read_block(id, head.number(), sample_rows(body), &TableReader::read_stack);
      case RecordType::kSourceFiles:
        return has_id && read_block(id, head.number(), sample_rows(body), &TableReader::read_file);
      case RecordType::kSampledLines:
        return has_id && read_block(id, head.number(), sample_rows(body), &TableReader::read_line);
      case RecordType::kSession: {
        Session session;
        return has_id && visit_session(session, fields) && sessions_.define(id, std::move(session));
      }
      case RecordType::kMappings:
        return has_id && read_mappings(sessions_.at(id), fields);
      case RecordType::kStream: {
        Stream stream;
        return has_id && visit_stream(stream, fields) && sessions_.refer_to(stream.session) &&
               streams_.define(id, std::move(stream));
      }
      case RecordType::kRename:
        return has_id && fields(streams_.at(id).name);
      case RecordType::kRenaming: {
        Renaming renaming;
        if (!visit_renaming(renaming, fields)) return false;
        renamings_.push_back(std::move(renaming));
        return true;
      }
      case RecordType::kStreamEnd:
        return has_id && read_stream_end(id, fields);
      case RecordType::kGap:
        return read_text(fields, tables_.recorded_gaps);
      case RecordType::kCrashReport:
        return read_text(fields, tables_.metadata.crash_reports);
      case RecordType::kEnum:
        return read_text(fields, tables_.metadata.enum_definitions);
      default:
        return true;
    }
  }

  void complete(std::size_t stream_count) {
    if (stream_count > 0) streams_.at(stream_count - 1);
    tables_.damaged |= modules_.has_holes() || functions_.has_holes() || sessions_.has_holes() ||
                       streams_.has_holes() || stacks_.has_holes() || files_.has_holes() ||
                       lines_.has_holes();
    apply_renamings(std::move(renamings_), tables_.metadata.streams);
    // Placeholders refer to these.
    modules_.at(0);
    if (!tables_.metadata.streams.empty()) sessions_.at(0);
    tables_.chunk_counts.resize(tables_.metadata.streams.size());
    tables_.sample_chunk_counts.resize(tables_.metadata.streams.size());
  }

 private:
  using RowReader = bool (TableReader::*)(std::size_t id, FieldReader& fields);

  // Row 0 of these tables is a placeholder, and is never stored.
  bool read_block(std::size_t first, std::uint64_t count, std::optional<std::string_view> column,
                  RowReader read_row) {
    if (first == 0 || !column) return false;
    budget_.spend(column->size());
    FieldReader fields(*column);
    for (std::uint64_t i = 0; i < count; ++i) {
      if (!(this->*read_row)(first + i, fields)) return false;
    }
    return true;
  }

  std::optional<std::string_view> sample_rows(std::string_view body) {
    return read_column(body, ColumnTag::kSampleTableRows, kMaxSampleBlockSize, buffer_);
  }

  bool read_function(std::size_t id, FieldReader& fields) {
    Function function;
    if (!visit_function(function, fields) || !modules_.refer_to(function.module)) return false;
    if (function.kind > FunctionKind::kOffCpu) function.kind = FunctionKind::kNative;
    return functions_.define(id, std::move(function));
  }

  bool read_stack(std::size_t id, FieldReader& fields) {
    StackNode node;
    std::size_t distance = 0;
    if (!fields(distance, node.function, node.is_traced) || distance == 0 || distance > id) {
      return false;
    }
    node.parent = static_cast<StackId>(id - distance);
    return functions_.refer_to(node.function) && stacks_.define(id, node);
  }

  bool read_file(std::size_t id, FieldReader& fields) {
    SourceFile file;
    return fields(file.name, file.path) && files_.define(id, std::move(file));
  }

  bool read_line(std::size_t id, FieldReader& fields) {
    SampledLine line;
    return fields(line.function, line.file, line.line) && functions_.refer_to(line.function) &&
           files_.refer_to(line.file) && lines_.define(id, line);
  }

  bool read_mappings(Session& session, FieldReader& fields) {
    while (!fields.at_end()) {
      Mapping mapping;
      if (!visit_mapping(mapping, fields) || !modules_.refer_to(mapping.module)) return false;
      session.mappings.push_back(mapping);
    }
    return true;
  }

  bool read_stream_end(std::uint32_t id, FieldReader& fields) {
    Nanos end = 0;
    std::uint64_t chunk_count = 0;
    if (!fields(end, chunk_count)) return false;
    streams_.at(id).end = end;
    tables_.chunk_counts.resize(tables_.metadata.streams.size());
    tables_.chunk_counts[id] = chunk_count;
    tables_.sample_chunk_counts.resize(tables_.metadata.streams.size());
    return fields.at_end() || fields(tables_.sample_chunk_counts[id]);
  }

  static bool read_text(FieldReader& fields, std::vector<std::string>& texts) {
    std::string text;
    if (fields(text)) texts.push_back(std::move(text));
    return fields.ok();
  }

  Tables& tables_;
  MemoryBudget& budget_;
  SparseTable<Module> modules_;
  SparseTable<Function> functions_;
  SparseTable<Session> sessions_;
  SparseTable<Stream> streams_;
  SparseTable<StackNode> stacks_;
  SparseTable<SourceFile> files_;
  SparseTable<SampledLine> lines_;
  std::vector<Renaming> renamings_;
  std::string buffer_;
};

}  // namespace

Tables read_tables(const InputFile& file, std::size_t stream_count, MemoryBudget& budget) {
  Tables tables;
  TableReader reader(tables, budget);
  RecordScanner scanner(file);
  while (scanner.next()) {
    const std::string_view record = scanner.whole_record();
    budget.allow_for(record.size());
    const auto header = parse_header(record);
    const auto body = header ? checked_body(*header, record) : std::nullopt;
    if (!body || !reader.read(header->type, FieldReader(header->head), *body)) {
      tables.damaged = true;
    }
  }
  tables.damaged |= !file || scanner.damaged_bytes() > 0;
  tables.torn = scanner.torn();
  reader.complete(stream_count);
  sort_sessions(tables.metadata);  // Programs that start at once are added in any order.
  return tables;
}

}  // namespace mixtrace::trace::native

//! A resource from a file in gcloud's format: YAML, of which JSON is a part.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use hearth_aip::json::Reader;
use hearth_aip::message::typed;
use hearth_api::Message;

const MAX_BYTES: usize = 4 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{file}: {cause}")]
pub struct Error {
    file: String,
    cause: String,
}

pub fn read<M: Message>(path: &Path) -> Result<M, Error> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    let message = read.map_err(|error| error.to_string()).and_then(|_| parse(&bytes));
    message.map_err(|cause| Error { file: path.display().to_string(), cause })
}

fn parse<M: Message>(bytes: &[u8]) -> Result<M, String> {
    if bytes.len() > MAX_BYTES {
        return Err(format!("the file is larger than the limit of {MAX_BYTES} bytes"));
    }
    let text =
        std::str::from_utf8(bytes).map_err(|error| format!("the file is not UTF-8 ({error}); save it as UTF-8"))?;
    let reader = Reader::default();
    let message = serde_saphyr::with_deserializer_from_str(text, |yaml| reader.message(M::descriptor(), "", yaml));
    typed(&message.map_err(|error| {
        error
            .without_snippet()
            .to_string()
            .replace("Invalid JSON payload received. ", "")
            .replace(": Cannot find field.", ",")
    })?)
    .map_err(|error| error.message)
}

#[cfg(test)]
mod tests {
    use hearth_api::dataproc::WorkflowTemplate;

    use super::*;

    fn template(text: &str) -> Result<WorkflowTemplate, String> {
        parse(text.as_bytes())
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let json = r#"{"id": "2.10", "jobs": [{"stepId": "a", "sparkJob": {"args": ["010", "no"], "properties": {"x": "true"}}}]}"#;
        let yaml = "\u{feff}# mine\r\nid: 2.10\r\njobs:\r\n  step_id: a # one\r\n  spark_job:\r\n    args: [010, no]\r\n    properties: {x: true}\r\n";
        assert_eq!(template(yaml), template(json));
        assert_eq!(template(json).unwrap().id, "2.10");
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        let complaint = template("jobs:\n- stepId: a\n  sparkJobb: {}\n").unwrap_err();
        assert!(complaint.contains("\"sparkJobb\" at 'jobs[0]'") && complaint.contains("line 3"), "{complaint}");
    }
}
